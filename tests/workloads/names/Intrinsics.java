import java.security.MessageDigest;

// Spends its time in the JVM's hand-written code, inlined and in stubs, which moves the stack.
public class Intrinsics {
    static final String[] WORDS = new String[500];
    static long sink;

    static void compare() {
        for (int i = 1; i < 20000; i++)
            sink += WORDS[i % 500].compareTo(WORDS[(i + 1) % 500]);
    }

    static void search() {
        for (int i = 0; i < 10000; i++)
            sink += WORDS[i % 500].indexOf("goes-on-1") + WORDS[i % 500].indexOf("on-");
    }

    static void power() {
        for (int i = 0; i < 5000; i++)
            sink += Math.pow(i, 1.3) + Math.sin(i);
    }

    static void hash(MessageDigest digest, byte[] bytes) {
        sink += digest.digest(bytes)[0];
    }

    public static void main(String[] arguments) throws Exception {
        MessageDigest digest = MessageDigest.getInstance("SHA-512");
        byte[] bytes = new byte[50000];

        System.out.println(ProcessHandle.current().pid());
        for (int i = 0; i < WORDS.length; i++)
            WORDS[i] = "a-long-common-prefix-of-a-key-that-goes-on-".concat(Integer.toString(i));
        for (int round = 0; round < 2500; round++) {
            compare();
            search();
            power();
            hash(digest, bytes);
            System.nanoTime(); // leaves a return address of the C library below the stack
        }
    }
}
