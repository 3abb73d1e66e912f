from rocaudit.cli import main

main()
