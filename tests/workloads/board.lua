-- Varied work for Lua: calls, tables, strings, sorting and garbage. About 2 s on the emulated board.
local function fibonacci(n)
    return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2)
end

for _ = 1, 8 do
    local rows = {}
    fibonacci(23)
    for i = 1, 8000 do
        rows[i] = { id = i, name = string.format("row %d", i * 7919 % 10007) }
    end
    table.sort(rows, function(a, b) return a.name < b.name end)
    for i, row in ipairs(rows) do
        rows[i] = row.name:gsub("%d+", math.sqrt):upper()
    end
    table.concat(rows, ",")
end
