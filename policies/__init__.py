"""What to do with a lesion: reward tables, rules and Q-networks.

`policy` holds the interfaces. A built-in policy enters `registry` from its own module, and
`specs` turns what a user types into a policy.
"""
