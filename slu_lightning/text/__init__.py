"""Utterances, frames, the tokenizer, tags and decoding: what training and prediction share."""
