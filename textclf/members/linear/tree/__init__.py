"""The linear member for thousands of labels: a label tree, whose candidates are ranked again.

search    the tree's levels, and the beam search through them
growing   clustering the labels, and fitting each node on its own documents
names     which labels' names stand in a text
ranker    the second ranking
member    all of these together, and their file
fitting   from a dataset to that member
"""
