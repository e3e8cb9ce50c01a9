-- Varied work for Lua: tables, sorting, patterns, and errors and coroutines, which use longjmp.
local numbers = coroutine.wrap(function()
  for i = 1, math.huge do coroutine.yield(i * 7919 % 10007) end
end)
local rows = {}
for i = 1, 200000 do
  rows[i] = ("row %d"):format(numbers()):gsub("(%d)(%d)", "%2%1")
  pcall(error, "odd")
end
table.sort(rows, function(a, b) return a < b end)
print(#table.concat(rows))
