// Nearly all of the main thread's time is in the compiled Hot.churn.
public class Hot {
    static int churn(int value) {
        for (int i = 0; i < 100000; i++)
            value = (value ^ (value >>> 3)) * 69069;
        return value;
    }

    public static void main(String[] arguments) {
        int value = 1;
        for (int i = 0; i < 2500; i++)
            value = churn(value);
        System.out.println(value);
    }
}
