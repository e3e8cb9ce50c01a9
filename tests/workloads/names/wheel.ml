let[@inline never] ( +% ) a b = let s = ref a in for i = 1 to b do s := !s * 31 + i done; !s
let () = print_int (1 +% 3)
