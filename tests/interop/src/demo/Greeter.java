package demo;

import com.google.protobuf.StringValue;

/** The service of examples/grpc. Triple sends protobuf messages as gRPC does. */
public interface Greeter {
    /** Returns "WHO greets NAME". */
    StringValue greet(StringValue name);
}
