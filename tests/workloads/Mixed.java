// java Mixed ROUNDS: compiled methods that compute, and that call native code.
import java.util.zip.Deflater;

public class Mixed {
    static long result;

    static void compute() {
        for (int round = 0; round < 200_000; round++) {
            result = result * 31 + result % (round + 1);
        }
    }

    static void compress(byte[] bytes) {
        Deflater deflater = new Deflater();
        deflater.setInput(bytes);
        deflater.finish();
        result += deflater.deflate(new byte[bytes.length]);
        deflater.end();
    }

    public static void main(String[] arguments) {
        byte[] bytes = new byte[1 << 16];
        for (long round = Long.parseLong(arguments[0]); round > 0; round--) {
            compute();
            compress(bytes);
        }
    }
}
