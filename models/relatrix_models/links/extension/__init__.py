"""The pieces of ``relatrix_models.extend``: fitting new names among old ones, and estimating what that costs.

``growth`` is the place to start reading.
"""
