# Varied work for Tcl: procedures, dictionaries, regular expressions and sorting.
proc name {i} { regsub -all {(\d)(\d)} "row [expr {$i * 7919 % 10007}]" {\2\1} }
for {set i 0} {$i < 100000} {incr i} { dict lappend rows [name $i] $i }
puts [llength [lsort -dictionary [dict keys $rows]]]
