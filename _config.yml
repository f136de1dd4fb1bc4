title: Unbending mixtures
author: the cnae_lib contributors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [".*", _build, build, "*.egg-info", "**.ipynb_checkpoints"]

# The book shows stored outputs. `make test` reruns the notebooks and compares.
execute:
  execute_notebooks: "off"

bibtex_bibfiles: [book/references.bib]

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

launch_buttons:
  notebook_interface: ""
  binderhub_url: ""

sphinx:
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.autosummary
    - sphinx.ext.mathjax
    - sphinx.ext.napoleon
    - sphinx-mathjax-offline
    - sphinx_proof
    - cnae_book.site.downloads
    - cnae_book.site.folds
    - cnae_book.site.launch
    - cnae_book.site.moving
    - cnae_book.site.slides
    - cnae_book.site.solutions
    - cnae_book.site.numbered
    - cnae_book.site.scripts
    - cnae_book.site.sources
    - cnae_book.site.weight
  config:
    autodoc_member_order: bysource
    autodoc_typehints: none
    bibtex_default_style: plain
    bibtex_reference_style: author_year
    html_static_path: [book/static]
    html_css_files: [book.css]
    # Without an icon, browsers ask for /favicon.ico and log its absence.
    html_favicon: book/static/icon.svg
    html_js_files: [book.js, tables.js]
    # Without a mode, the theme logs an error on every page.
    html_context: {default_mode: auto}
    html_theme_options:
      navbar_persistent: []
      use_download_button: true
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    # "Figure 4" is ours, and "Fig. 4" is a paper's.
    numfig_format: {figure: "Figure %s"}
    napoleon_use_ivar: true
    # Without this, fitted attributes lose their trailing underscore.
    strip_signature_backslash: true
    napoleon_use_param: false
    napoleon_use_rtype: false
    # cnae_book.site.numbered puts a title in brackets only where it needs them.
    proof_title_format: "%t"
    # Types in docstrings are prose, or belong to other projects, whose indexes are online.
    nitpick_ignore_regex: [["py:(class|exc|obj)", "(?!cnae_lib).*"]]
