/* What a 32-bit loader finds in place of each probe, so that it has nothing to complain of. */
typedef int Nothing;
