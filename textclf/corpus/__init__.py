"""Files in, Documents out. Start at `reader.Reader`.

A file's bytes are uncompressed (`unpacking`), decoded (`decoding`) and read as rows (`formats`).
From the first rows, `detect` works out a `Layout`: where the text, labels and id are. `source`
then turns the rows into batches of `Documents`, with `tools` undoing the quirks of labelling tools.
Where many rows in a run are regular, Arrow reads them at once, and `blocks` takes their columns.
"""
