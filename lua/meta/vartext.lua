---@meta
-- The types of what src/bind/vartext.c exports.

---@class tdetl.native
local native = {}

---@class tdetl.native.BlockSummary
---@field size integer how many records were read; none at the end of the file
---@field longest integer[] the most bytes in each field
---@field faults { row: integer, reason: string }[] the records that do not fit the fields, in order

---@class tdetl.native.VartextBlock
---@field read fun(self, file: tdetl.native.FileSource, most: integer): tdetl.native.Task gives the summary; only once
---@field line fun(self, row: integer): integer
---@field values fun(self, row: integer): any[] with tdetl.null for an empty item
---@field write fun(self, connection: tdetl.native.Connection, first: integer, last: integer): tdetl.native.Task
---@field close fun(self)

---@param lengths integer[] the most characters of each field
---@return tdetl.native.VartextBlock
function native.vartext_block(lengths) end

---@param text string
---@param from "UTF-8"|"UTF-16"
---@param to "UTF-8"|"UTF-16LE"
---@return string? text nil when it is not in that encoding
function native.recode(text, from, to) end

return native
