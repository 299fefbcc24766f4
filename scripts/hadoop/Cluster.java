import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.mapreduce.v2.MiniMRYarnCluster;

/**
 * Runs HDFS, YARN and the job history server, with their data in the working directory. The one
 * argument names the user who will submit jobs.
 *
 * <p>Writes "site.xml" for clients, and then "ready", once jobs can run. Stops when standard input
 * closes, which happens however the script that started it ends.
 */
public final class Cluster {
  private static final int NODES = 2;
  private static final Path CONF_DIR = Path.of(System.getenv("HADOOP_CONF_DIR"));

  private static final List<String> PICKED_AT_START =
      List.of(
          "fs.defaultFS",
          "dfs.namenode.http-address",
          "yarn.resourcemanager.address",
          "yarn.resourcemanager.scheduler.address",
          "yarn.resourcemanager.webapp.address",
          "mapreduce.jobhistory.address",
          "mapreduce.jobhistory.webapp.address");

  public static void main(String[] args) {
    int status = 0;
    try {
      run(args[0]);
    } catch (Throwable e) {
      e.printStackTrace();
      status = 1;
    }
    // The data is about to be deleted, so an orderly shutdown would only cost time.
    Runtime.getRuntime().halt(status);
  }

  private static void run(String user) throws Exception {
    Configuration conf = readSettings(new Configuration());
    MiniDFSCluster hdfs =
        new MiniDFSCluster.Builder(conf, new File("hdfs")).numDataNodes(NODES).build();
    makeFolder(hdfs.getFileSystem(), "/tmp", null, 01777);
    makeFolder(hdfs.getFileSystem(), "/user", null, 0755);
    makeFolder(hdfs.getFileSystem(), "/user/" + user, user, 0700);

    MiniMRYarnCluster yarn = new MiniMRYarnCluster("yarn", NODES);
    yarn.init(new Configuration(conf)); // A copy, because it clears the umask.
    yarn.start();
    if (!yarn.waitForNodeManagersToConnect(60_000)) {
      throw new IOException("the node managers did not connect");
    }
    writeSiteFile(yarn.getConfig());
    Files.createFile(Path.of("ready"));

    System.in.transferTo(OutputStream.nullOutputStream());
    killContainers();
  }

  /** A null owner leaves the folder to the superuser. */
  private static void makeFolder(FileSystem hdfs, String name, String owner, int mode)
      throws IOException {
    var folder = new org.apache.hadoop.fs.Path(name);
    FileSystem.mkdirs(hdfs, folder, new FsPermission((short) mode));
    if (owner != null) {
      hdfs.setOwner(folder, owner, owner);
    }
  }

  private static Configuration readSettings(Configuration conf) throws IOException {
    Properties settings = new Properties();
    try (Reader in = Files.newBufferedReader(CONF_DIR.resolve("cluster.properties"))) {
      settings.load(in);
    }
    settings.forEach((key, value) -> conf.set((String) key, (String) value));
    return conf;
  }

  /** Tells clients the settings and the ports that the daemons picked. */
  private static void writeSiteFile(Configuration live) throws IOException {
    Configuration site = readSettings(new Configuration(false));
    for (String key : PICKED_AT_START) {
      site.set(key, live.get(key));
    }
    try (OutputStream out = Files.newOutputStream(Path.of("site.xml"))) {
      site.writeXml(out);
    }
  }

  private static void killContainers() throws InterruptedException {
    // YARN is still running, and may start a queued container in the room this makes.
    do {
      ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
      Thread.sleep(200);
    } while (ProcessHandle.current().descendants().findAny().isPresent());
  }
}
