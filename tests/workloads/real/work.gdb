# Each of gdb's errors is a C++ exception, and output formats a value that cannot be read.
set $i = 0
while $i < 12000
  set $i = $i + 1
  output (char *) $i
end
