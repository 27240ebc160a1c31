---@meta
-- What src/bind/http.c exports beside requests.

---@class tdetl.native
local native = {}

---An unnamed temporary file, which the caller closes.
---@return integer? fd, tdetl.native.Failure?
function native.scratch_file() end

---@param settings { key: string, message: string } the key is PEM
---@return string? signature, tdetl.native.Failure?
function native.sign_rs256(settings) end

return native
