import static com.acme.zeromq.C.*;

import java.lang.foreign.Arena;

/** Sends a message between two sockets of this process. */
public final class UseZeromq {
    private UseZeromq() {}

    public static void main(String[] args) {
        try (Arena arena = Arena.ofConfined()) {
            var context = zmq_ctx_new();
            var receiver = zmq_socket(context, ZMQ_PAIR);
            zmq_bind(receiver, "inproc://pair");
            var sender = zmq_socket(context, ZMQ_PAIR);
            zmq_connect(sender, "inproc://pair");
            zmq_send(sender, arena.allocateFrom("ping"), 5, 0);
            var message = arena.allocate(16);
            System.out.println(zmq_recv(receiver, message, 16, 0) + " " + message.getString(0));
        }
    }
}
