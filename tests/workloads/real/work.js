// Varied work for V8: optimised calls, callbacks from builtins, regular expressions and garbage.
const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));

for (let round = 0; round < 6; round++) {
    fibonacci(30);
    const rows = Array.from({ length: 30000 }, (_, i) => ({ name: `row ${(i * 7919) % 10007}` }));
    rows.sort((a, b) => (a.name < b.name ? -1 : 1));
    JSON.parse(JSON.stringify(rows).replace(/row (\d+)/g, (_, number) => number));
}
