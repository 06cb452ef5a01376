"""How Sphinx builds the manual: `python run.py docs`. Its source folder is the whole checkout."""

import sys
from importlib import metadata
from pathlib import Path

sys.path.append(str(Path(__file__).parent))

project = "nevisim"
release = metadata.version(project)
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "generated_pages"]
root_doc = "README"
include_patterns = ["*.md", "docs/**"]
exclude_patterns = [".*", "build", "out"]
smartquotes = False  # they would turn the two hyphens of an option into a dash

myst_heading_anchors = 4
default_role = "literal"  # docstrings put code between single backticks, as Markdown does
autodoc_inherit_docstrings = False  # an inherited method is described once, with its base class
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented_params"
autodoc_preserve_defaults = True
autodoc_class_signature = "separated"
napoleon_use_ivar = True
python_use_unqualified_type_names = True
python_maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"nevisim {release}"
html_show_copyright = False
html_copy_source = False
html_show_search_summary = False  # a browser does not let a page on disk read the others
html_static_path = ["manual.css"]
html_css_files = ["manual.css"]
