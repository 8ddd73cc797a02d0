"""What the facts that the checks have found mean for the user.

`chain.py` has the order of the steps: need, evidence from runs, advice, acceptance, and what is hidden.
"""
