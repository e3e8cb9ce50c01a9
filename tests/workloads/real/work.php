<?php
// Varied work for PHP: arrays, sorting with callbacks, JSON and hashing.
$rows = [];
for ($i = 0; $i < 200000; $i++) {
    $rows[] = ["id" => $i, "name" => md5(sprintf("row %d", $i * 7919 % 10007))];
}
usort($rows, fn($a, $b) => strcmp($a["name"], $b["name"]));
echo count(json_decode(json_encode($rows), true)), "\n";
