# Loaded into RSpec by testcast: leaves out the files in job.json, and writes report.csv.
require "json"
require "pathname"
require "set"

class TestcastListener
  JOB = JSON.parse(File.read(File.join(__dir__, "job.json"), encoding: "UTF-8"))
  SKIP = Set.new(JOB["skip"])
  ONLY = JOB["only"] && Set.new(JOB["keep"])
  ROOT = Pathname.new(JOB["root"]).realpath
  START = Dir.pwd
  IDS = Hash.new { |ids, path| ids[path] = Pathname.new(File.expand_path(path, START)).relative_path_from(ROOT).to_s }

  # The file that was loaded, which for a shared example is not the one that defines it.
  def self.test_of(metadata)
    IDS[metadata[:rerun_file_path]]
  end

  def self.leaves_out?(test)
    ONLY ? !ONLY.include?(test) : SKIP.include?(test)
  end

  def initialize
    groups = RSpec.world.all_example_groups
    @tests = groups.flat_map(&:filtered_examples).group_by { |example| self.class.test_of(example.metadata) }
    File.write(File.join(__dir__, "expected.json"), JSON.generate(@tests.keys))
  end

  def close(_notification)
    rows = @tests.map do |test, examples|
      results = examples.map(&:execution_result)
      statuses = results.map(&:status)
      has_passed = statuses.include?(:passed) && !statuses.include?(nil)
      status = statuses.include?(:failed) ? "fail" : has_passed ? "pass" : "skip"
      seconds = results.sum { |result| result.run_time || 0 }
      format("\"%s\",%s,%.6f\n", test.gsub('"', '""'), status, seconds) if statuses.any?
    end
    File.write(File.join(__dir__, "report.csv"), "test,status,seconds\n#{rows.join}") if rows.any?
  end
end

RSpec.configure do |config|
  unless TestcastListener::SKIP.empty?
    config.define_derived_metadata do |metadata|
      metadata[:testcast_skip] = true if TestcastListener.leaves_out?(TestcastListener.test_of(metadata))
    end
    config.filter_run_excluding(:testcast_skip)
  end
  config.before(:suite) { config.reporter.register_listener(TestcastListener.new, :close) }
end
