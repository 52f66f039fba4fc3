cbx_embed_script(from_python.py)
cbx_embed_script(python_to.py)
