cbx_embed_script(from_python.py)
