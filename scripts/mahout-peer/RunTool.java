import java.util.Arrays;
import org.apache.hadoop.util.Tool;
import org.apache.hadoop.util.ToolRunner;

/** Runs a Mahout tool by class name. The tools' own main methods exit with 0 on bad flags. */
public final class RunTool {
  public static void main(String[] args) throws Exception {
    var constructor = Class.forName(args[0]).getDeclaredConstructor();
    constructor.setAccessible(true); // VectorDumper's is private.
    Tool tool = (Tool) constructor.newInstance();
    int status = ToolRunner.run(tool, Arrays.copyOfRange(args, 1, args.length));
    System.exit(status == 0 ? 0 : 1);
  }
}
