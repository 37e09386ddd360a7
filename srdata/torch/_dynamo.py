"""Has Dynamo, the front end of torch.compile and of strict export, take these functions whole.

It cannot follow NumPy through the making of a table. The stages after it run the functions as ordinary Python, and
record only their torch operations. Registering loads the compiler, so this module is imported only while it traces.
"""

import torch

from srdata.torch._filter import filter_images
from srdata.torch._resize import resize_images

torch.compiler.allow_in_graph(filter_images)
torch.compiler.allow_in_graph(resize_images)
