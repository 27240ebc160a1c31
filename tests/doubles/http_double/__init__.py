"""What the doubles of HTTP services share: the server, routes, faults, switches and control routes."""
