"""`GraphBuilder.inline`: a finished model as a part of a new one."""
