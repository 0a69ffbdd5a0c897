package dubboapp;

public interface Greeter {
    /** Returns "PORT greets NAME". */
    String greet(String name);
}
