"""Rules as text and as changes: showing, compiling, copying and undoing them."""
