add_dependencies(cbx-bench cbx-run)
cbx_embed_script(unmodified.py)
