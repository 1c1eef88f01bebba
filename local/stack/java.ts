import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { cached, type Installation } from './cache.js';
import { condaPackages } from './conda.js';
import { StackError } from './errors.js';
import { findProgram } from './processes.js';

const OLDEST_JAVA = 17;
const OPENJDK = 'openjdk=21.0.10';
const MAVEN = 'maven=3.9.16';
const DEPENDENCY_PLUGIN = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1';

const KAFKA_VERSION = '4.4.0';
const KAFKA_ARTIFACTS = [
  ['org.apache.kafka', 'kafka_2.13', KAFKA_VERSION],
  ['org.apache.kafka', 'kafka-tools', KAFKA_VERSION],
  ['org.slf4j', 'slf4j-simple', '1.7.36'],
];

const REGISTRY_VERSION = '2.3.1.Final';
const REGISTRY_SHA256 = 'be3a1b4358cf0e4a1b11a8a4dca04ea9c25f575fb70a9fc93d3f2df0f8fbbfd8';

let javaHome: Promise<string> | null = null;

/** The machine's Java when it is recent enough, else conda-forge's. */
function findJavaHome(): Promise<string> {
  return (javaHome ??= (async () => machineJavaHome() ?? join(await condaPackages(OPENJDK), 'lib/jvm'))());
}

function machineJavaHome(): string | null {
  const { JAVA_HOME } = process.env;
  for (const java of [JAVA_HOME && findProgram('java', [join(JAVA_HOME, 'bin')]), findProgram('java')]) {
    if (!java) continue;
    const { stderr } = spawnSync(java, ['-XshowSettings:properties', '-version'], { encoding: 'utf8' });
    const version = Number(/java\.specification\.version = (\d+)/.exec(stderr)?.[1]);
    if (version >= OLDEST_JAVA) return /java\.home = (.+)/.exec(stderr)?.[1] ?? dirname(dirname(java));
  }
  return null;
}

export async function javaBinary(): Promise<string> {
  return join(await findJavaHome(), 'bin/java');
}

async function maven({ downloads, run }: Installation, goal: string, ...options: string[]): Promise<void> {
  const home = await findJavaHome();
  const mvn = findProgram('mvn') ?? join(await condaPackages(MAVEN), 'bin/mvn');
  const repository = `-Dmaven.repo.local=${join(downloads, 'repository')}`;
  await run([mvn, '--batch-mode', '--strict-checksums', repository, `${DEPENDENCY_PLUGIN}:${goal}`, ...options], {
    JAVA_HOME: home,
    PATH: [join(home, 'bin'), process.env.PATH].join(delimiter),
    MAVEN_OPTS: `-XX:TieredStopAtLevel=1 ${process.env.MAVEN_OPTS ?? ''}`,
  });
}

/** The broker and Kafka's command-line tools, for `java -cp`. */
export async function kafkaClasspath(): Promise<string> {
  const jars = await cached(`kafka-${KAFKA_VERSION}`, async (installation) => {
    await writeFile(join(installation.downloads, 'pom.xml'), kafkaPom());
    await maven(
      installation,
      'copy-dependencies',
      '-DincludeScope=runtime',
      `-DoutputDirectory=${installation.folder}`,
    );
  });
  return join(jars, '*');
}

function kafkaPom(): string {
  const coordinates = ([group, artifact, version]: string[]) =>
    `<groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version>`;
  return `<project>
  <modelVersion>4.0.0</modelVersion>
  ${coordinates(['book-outbound', 'local-kafka', '1'])}
  <dependencies>
    ${KAFKA_ARTIFACTS.map((artifact) => `<dependency>${coordinates(artifact)}</dependency>`).join('\n    ')}
  </dependencies>
</project>
`;
}

export async function registryJar(): Promise<string> {
  const release = `apicurio-registry-app-${REGISTRY_VERSION}`;
  const unpacked = await cached(`apicurio-registry-${REGISTRY_VERSION}`, async (installation) => {
    const { folder, downloads, run } = installation;
    const artifact = `io.apicurio:apicurio-registry-app:${REGISTRY_VERSION}:tar.gz:all`;
    await maven(installation, 'copy', `-Dartifact=${artifact}`, `-DoutputDirectory=${downloads}`);
    const archive = join(downloads, `${release}-all.tar.gz`);
    const contents = await readFile(archive);
    if (createHash('sha256').update(contents).digest('hex') !== REGISTRY_SHA256) {
      throw new StackError(`The download of ${artifact} has the wrong SHA-256. Check your Maven mirror and try again.`);
    }
    await run(['tar', '-xzf', archive, '-C', folder]);
  });
  return join(unpacked, `${release}-runner.jar`);
}
