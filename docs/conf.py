import dodensity

project, release = "dodensity", dodensity.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
myst_heading_anchors = 3
html_theme = "furo"
html_show_copyright = False
default_role = "literal"
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_typehints = "none"
napoleon_use_ivar = True


def setup(app):
    """scikit-learn adds these methods to every model, with links into its own manual."""
    app.connect("autodoc-skip-member", lambda _, __, name, *___: name.endswith("_request") or None)
