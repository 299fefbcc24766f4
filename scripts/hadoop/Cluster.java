import java.io.File;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Properties;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.mapreduce.v2.MiniMRYarnCluster;

/**
 * Runs HDFS, YARN and the job history server, with their data in the working directory.
 *
 * <p>Creates the file "ready" once jobs can run. Stops when standard input closes, which happens
 * however the script that started it ends.
 */
public final class Cluster {
  private static final Path CONF_DIR = Path.of(System.getenv("HADOOP_CONF_DIR"));

  private static final List<String> PICKED_AT_START =
      List.of(
          "fs.defaultFS",
          "dfs.namenode.http-address",
          "yarn.resourcemanager.address",
          "yarn.resourcemanager.scheduler.address",
          "yarn.resourcemanager.webapp.address",
          "yarn.app.mapreduce.am.staging-dir",
          "mapreduce.jobhistory.address",
          "mapreduce.jobhistory.webapp.address");

  public static void main(String[] args) {
    int status = 0;
    try {
      run();
    } catch (Throwable e) {
      e.printStackTrace();
      status = 1;
    }
    // The data is about to be deleted, so an orderly shutdown would only cost time.
    Runtime.getRuntime().halt(status);
  }

  private static void run() throws Exception {
    Configuration conf = readSettings(new Configuration());
    MiniDFSCluster hdfs = new MiniDFSCluster.Builder(conf, new File("hdfs")).build();
    hdfs.getFileSystem().mkdirs(hdfs.getFileSystem().getHomeDirectory());

    MiniMRYarnCluster yarn = new MiniMRYarnCluster("yarn");
    yarn.init(conf);
    yarn.start();
    writeSiteFiles(yarn.getConfig());
    Files.createFile(Path.of("ready"));

    System.in.transferTo(OutputStream.nullOutputStream());
    killContainers();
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
  private static void writeSiteFiles(Configuration live) throws IOException {
    Configuration site = readSettings(new Configuration(false));
    for (String key : PICKED_AT_START) {
      site.set(key, live.get(key));
    }
    // Each file overrides only its own part's defaults, so all four get everything.
    for (String part : List.of("core", "hdfs", "yarn", "mapred")) {
      try (OutputStream out = Files.newOutputStream(CONF_DIR.resolve(part + "-site.xml"))) {
        site.writeXml(out);
      }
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
