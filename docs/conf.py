"""The manual as a site. `make site` builds it."""

import graphlab

project, release = "graphlab", graphlab.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3  # the same anchors as on GitHub
suppress_warnings = ["toc.not_included"]  # a new page can be linked to before index.md lists it

default_role = "code"  # docstrings put code in single backticks
add_module_names = False
autodoc_member_order = "bysource"
autodoc_default_options = {"undoc-members": True}
autodoc_typehints_format = "short"
python_use_unqualified_type_names = True
maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_static_path = html_css_files = ["site.css"]
html_copy_source = html_show_copyright = False
