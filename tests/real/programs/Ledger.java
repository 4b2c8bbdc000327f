/** Three clerks take turns at one monitor, and compute while they hold it. */
public class Ledger {
    private long balance = 1, auditNanos;

    static long audit(long value) {
        for (int i = 0; i < 10_000_000; i++) value = (value ^ i) * 0x9E3779B97F4A7C15L;
        return value;
    }

    void post() {
        synchronized (this) {
            long start = System.nanoTime();
            balance += audit(balance);
            auditNanos += System.nanoTime() - start;
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        long start = System.nanoTime();
        Ledger ledger = new Ledger();
        Thread[] clerks = new Thread[3];
        for (int i = 0; i < clerks.length; i++) {
            clerks[i] = new Thread(() -> {
                for (int entry = 0; entry < 25; entry++) {
                    ledger.post();
                    Thread.yield();
                }
            }, "clerk-" + i);
            clerks[i].start();
        }
        for (Thread clerk : clerks) clerk.join();
        System.out.println("timer audit " + ledger.auditNanos / 1_000_000);
        System.out.println("timer whole " + (System.nanoTime() - start) / 1_000_000);
    }
}
