import java.util.Collections;
import javax.tools.ToolProvider;

/** usage: java CompileItself.java SOURCE ROUNDS. Keeps the JVM's compilers and collector busy. */
public class CompileItself {
    public static void main(String[] arguments) {
        for (String source : Collections.nCopies(Integer.parseInt(arguments[1]), arguments[0]))
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, "-d", ".", source) != 0)
                System.exit(1);
    }
}
