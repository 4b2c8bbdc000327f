// The main thread computes, while node's own helper threads have nothing to do.
function checksum(rounds) {
  let sum = 7;
  for (let i = 0; i < rounds; i++) sum = (Math.imul(sum, 33) ^ i) | 0;
  return sum;
}

const start = performance.now();
console.log(checksum(6e8));
console.log("timer checksum", performance.now() - start);
console.log("timer whole", performance.now());
