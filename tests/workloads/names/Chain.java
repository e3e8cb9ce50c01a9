// usage: Chain MILLISECONDS, roughly. The time is in main > outer > Step.run > middle > leaf.
public class Chain {
    interface Step { int run(int value); }
    static class A implements Step { public int run(int value) { return middle(value) + 1; } }
    static class B implements Step { public int run(int value) { return middle(value) + 2; } }
    static class C implements Step { public int run(int value) { return middle(value) + 3; } }

    static final Step[] STEPS = {new A(), new B(), new C()};

    // Short, so that prologues, epilogues and call stubs are sampled too.
    static int leaf(int value) {
        for (int i = 0; i < 8; i++)
            value = (value ^ (value >>> 3)) * 69069;
        return value;
    }

    static int middle(int value) {
        return leaf(leaf(value)) + 1;
    }

    static int outer(int value) {
        for (int i = 0; i < 3000; i++)
            value = STEPS[i % 3].run(value);
        return value;
    }

    public static void main(String[] arguments) {
        long rounds = Long.parseLong(arguments[0]) * 10;
        int value = 1;

        for (int i = 0; i < rounds; i++) {
            value = outer(value);
            if (i == 200)
                System.out.println(ProcessHandle.current().pid() + " " + System.getProperty("own"));
        }
    }
}
