"""What each principal may do. Loaded only where `authorizer.class.name` is set.

`acl` says what an ACL is, and `authorizer` decides by them. `rules` lists what each API needs, and
`enforcement` applies that to every request, in front of handlers that know nothing of ACLs.
"""
