"""The complete form of the readable format: every key is there, and all text is a string.

It is made from the tree that the readable writer gives, and is turned back into such a tree to be
read. So the two forms cannot drift apart, and the usual one pays nothing for this one.
"""
