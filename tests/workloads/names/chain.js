// usage: node chain.js MILLISECONDS. The time is in outer > middle > leaf.
function leaf(value) {
    return (value * 31 + 7) | 0;
}

function middle(value) {
    return (leaf(leaf(value)) + 1) | 0;
}

function outer(value) {
    for (let i = 0; i < 10000; i++) {
        value = middle(value);
    }
    return value;
}

console.log(process.pid, process.title);
for (let value = 1; process.cpuUsage().user < process.argv[2] * 1000;) {
    value = outer(value);
}
