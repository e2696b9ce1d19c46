"""Loads quantised checkpoints into Transformers' models. Only `from_pretrained` imports this."""
