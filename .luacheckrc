std = "lua54"
max_line_length = 120
self = false -- A method need not use its object.

files["tests/spec"] = { std = "+busted" }
files["lua/meta"] = { unused_args = false } -- Declarations, without bodies.
