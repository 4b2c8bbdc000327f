"""Finds primes on a pool of workers. docs/tutorial.md shows why it is slow."""

import json
from concurrent.futures import ThreadPoolExecutor

BLOCK = 60_000


def is_prime(number: int) -> bool:
    for divisor in range(2, int(number**0.5) + 1):
        if number % divisor == 0:
            return False
    return number > 1


def primes_in_block(block: int) -> list[int]:
    return [number for number in range(block * BLOCK, (block + 1) * BLOCK) if is_prime(number)]


def main() -> None:
    with ThreadPoolExecutor(2) as pool:
        blocks = list(pool.map(primes_in_block, range(8)))
    text = json.dumps([{"prime": prime} for block in blocks for prime in block], indent=1)
    print(sum(map(len, blocks)), "primes in", len(text), "bytes")


if __name__ == "__main__":
    main()
