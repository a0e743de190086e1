from benchmarks.studies.running import main

if __name__ == "__main__":
    main()
