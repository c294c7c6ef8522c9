"""Sphinx's settings. scripts/docs builds the site."""

project = html_title = "lagwise"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False

myst_heading_anchors = 3
default_role = "code"  # docstrings mark code as Markdown does
add_module_names = False
autodoc_typehints = "none"
napoleon_use_ivar = True
