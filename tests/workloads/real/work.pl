# Varied work for Perl: hashes, sorting with callbacks, regular expressions and die.
my %seen;
for my $i (1 .. 250000) {
    (my $name = sprintf "row %d", $i * 7919 % 100003) =~ s/(\d)(\d)/$2$1/g;
    $seen{$name}++;
    eval { die "odd\n" } if $i % 7 == 0;
}
print scalar(my @sorted = sort { $seen{$a} <=> $seen{$b} or $a cmp $b } keys %seen), "\n";
