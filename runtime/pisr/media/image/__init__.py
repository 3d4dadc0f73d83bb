"""Image files. Each format's module has `read`, which gives pages, and `write`, which takes them.

Libraries decode and encode the pixels. The modules move metadata in and out of the file unchanged.
"""
