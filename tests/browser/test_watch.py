"""The picture of a training run."""

from playwright.sync_api import expect

RUN = """
import torch
model = torch.nn.Sequential(torch.nn.Linear(2, 4), torch.nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
try:
    with gl.Watch():
        for step in range(9):
            optimizer.zero_grad()
            distance = (model(torch.ones(3, 2)).square() * (step != 6)).sqrt()
            distance.mean().backward()
            optimizer.step()
except gl.GraphlabError as error:
    print("stopped")
"""


def test_a_click_on_the_failed_step_opens_it(notebook):
    assert "stopped" in notebook.run(f"import graphlab as gl\n{RUN}")
    picture = notebook.page.locator(".graphlab-watch")
    expect(picture).to_contain_text("An infinite gradient starts at sqrt")
    picture.get_by_role("button", name="Open step 6").click()
    expect(notebook.explorer(0).node("sqrt")).to_be_visible()
