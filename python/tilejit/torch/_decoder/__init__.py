"""The parts of a decoder besides its matrices: norms, rotary embedding, attention and routers."""
