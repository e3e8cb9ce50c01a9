# Varied work for Ruby: blocks, sorting, regular expressions, exceptions and fibers.
numbers = Enumerator.new { |out| (1..).each { |i| out << i * 7919 % 10007 } }
rows = Array.new(120_000) do |i|
  name = "row #{numbers.next}".gsub(/(\d)(\d)/) { $2 + $1 }
  Integer(name) rescue nil if i % 7 == 0
  { id: i, name: name }
end
puts rows.sort_by { |row| row[:name] }.group_by { |row| row[:name][-1] }.size
