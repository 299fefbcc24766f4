import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import javassist.ClassPool;
import javassist.CtClass;

/**
 * Makes servers that ask for every interface listen on 127.0.0.1 instead.
 *
 * <p>The shuffle handler and the AppMaster have no setting for their address, and a cluster
 * without authentication runs any command for whoever can reach it.
 */
public final class LoopbackAgent {
  public static void premain(String options, Instrumentation jvm) throws Exception {
    // Hadoop RPC, Jetty and Netty all listen through this class.
    String name = "sun.nio.ch.ServerSocketChannelImpl";
    CtClass channel = ClassPool.getDefault().get(name);
    channel
        .getMethod("bind", "(Ljava/net/SocketAddress;I)Ljava/nio/channels/ServerSocketChannel;")
        .insertBefore(
            """
            if ($1 instanceof java.net.InetSocketAddress) {
              java.net.InetSocketAddress asked = (java.net.InetSocketAddress) $1;
              if (!asked.isUnresolved() && asked.getAddress().isAnyLocalAddress()) {
                $1 = new java.net.InetSocketAddress("127.0.0.1", asked.getPort());
              }
            }
            """);
    jvm.redefineClasses(new ClassDefinition(Class.forName(name), channel.toBytecode()));
  }
}
