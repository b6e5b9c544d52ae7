"""Files in, Documents out. Start at `reader.Reader`.

A file's bytes are uncompressed (`unpacking`), decoded (`decoding`) and read as rows (`formats`).
From the first rows, `detect` works out a `Layout`: where the text, labels and id are. `source`
then turns each row into a `Document`, with `tools` undoing the quirks of labelling tools.
"""
