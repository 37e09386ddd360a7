"""Has Dynamo, the front end of torch.compile and of strict export, take srdata's functions whole.

It cannot follow NumPy through the making of a table. The stages after it run the functions as ordinary Python, and
record only their torch operations. Registering loads the compiler, so this module is imported only while it traces.
"""

import torch

from srdata.torch._tracing import TAKEN_WHOLE

torch.compiler.allow_in_graph(TAKEN_WHOLE)
