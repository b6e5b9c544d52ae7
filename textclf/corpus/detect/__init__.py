"""Work out from a file's first rows what the user did not type: its header, columns and labels.

Where two readings are possible, detection stops and names the key that settles them.
"""
